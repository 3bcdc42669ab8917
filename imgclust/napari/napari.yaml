name: imgclust
display_name: imgclust
categories: [IO, Segmentation, Measurement]
contributions:
  commands:
    - id: imgclust.read
      title: Open a scan
      python_name: imgclust.napari.reader:get_reader
    - id: imgclust.read_turt
      title: Open a .turt stream
      python_name: codec.napari:get_reader
    - id: imgclust.segment
      title: Segment, correct and teach
      python_name: imgclust.napari.widget:SegmentWidget
  readers:
    - command: imgclust.read
      filename_patterns: ["*"] # a format is told by its first bytes, and DICOM files often have no extension
      accepts_directories: true
    - command: imgclust.read_turt
      filename_patterns: ["*.turt"]
  widgets:
    - command: imgclust.segment
      display_name: Segment
