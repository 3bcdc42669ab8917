"""The napari plugin: a reader and one dock widget, over the public API."""
