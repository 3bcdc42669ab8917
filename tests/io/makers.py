"""Small files of each format, written by the format's own library."""

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

PATIENT = "Secret^Patient"
OBLIQUE = (0.8, 0.6, 0.0, 0.0, 0.0, -1.0)


def blobs(shape, seed=0, count=6, dtype=np.uint16):
    """Bright balls on a noisy ground."""
    random = np.random.default_rng(seed)
    image = random.normal(40, 3, shape)
    grid = np.ogrid[tuple(map(slice, shape))]
    for centre in random.uniform(0, 1, (count, len(shape))) * shape:
        image[sum((axis - at) ** 2 for axis, at in zip(grid, centre, strict=True)) < random.uniform(5, 9) ** 2] += 90
    return image.clip(0, 255).astype(dtype)


def item(**tags):
    """A DICOM sequence of one item."""
    data = Dataset()
    data.update(tags)
    return [data]


def write_dicom(path, pixels, photometric="MONOCHROME2", **tags):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID = uid.CTImageStorage
    data.Modality, data.PatientName, data.PatientID = "CT", PATIENT, PATIENT
    if pixels.dtype == np.float32:
        data.set_pixel_data(np.zeros(pixels.shape, np.uint8), photometric, 8)
        del data.PixelData, data.BitsStored, data.HighBit, data.PixelRepresentation
        data.BitsAllocated, data.FloatPixelData = 32, pixels.tobytes()
    else:
        data.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    for name, value in tags.items():
        if name == "PixelPaddingValue":
            data.add_new(name, "SS" if value < 0 else "US", value)
        else:
            setattr(data, name, value)
    data.save_as(path, enforce_file_format=True)
    return path


def write_series(folder, volume, number=1, directions=OBLIQUE, heights=None, tilt=0.0, prefix="", **tags):
    """Slices 2.5 mm apart, whose names and instance numbers are in another order than their positions.

    A tag that is given as a function gets each slice's index.
    """
    folder.mkdir(exist_ok=True)
    row, column = np.reshape(directions, (2, 3))
    heights = 2.5 * np.arange(len(volume)) if heights is None else heights
    names = np.random.default_rng(1).permutation(len(volume))
    for index, (plane, height, name) in enumerate(zip(volume, heights, names, strict=True)):
        position = np.array([-20.0, 31, 7]) + height * (np.cross(row, column) + tilt * column)
        usual = {
            "SeriesInstanceUID": f"1.2.3.{number}",
            "SeriesNumber": number,
            "InstanceNumber": int(name),
            "ImagePositionPatient": position.round(6).tolist(),
            "ImageOrientationPatient": list(directions),
            "PixelSpacing": [0.5, 0.75],
        }
        own = {tag: value(index) if callable(value) else value for tag, value in tags.items()}
        write_dicom(folder / f"{prefix}S{number}I{name}", plane, **usual | own)
    return folder


def write_ome_zarr(path, pixels, axes, scale, version=2, chunks=None):
    import zarr

    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    group = zarr.create_group(path, zarr_format=version)
    group.create_array("s0", data=pixels, chunks=chunks or "auto")
    steps = [{"type": "scale", "scale": list(scale)}, {"type": "translation", "translation": [3.0] * len(axes)}]
    multiscales = [
        {
            "axes": [{"name": name} | kinds.get(name, {"type": "space", "unit": "micrometer"}) for name in axes],
            "datasets": [{"path": "s0", "coordinateTransformations": steps}],
        }
    ]
    group.attrs.update({"multiscales": multiscales} if version == 2 else {"ome": {"multiscales": multiscales}})
    return path
