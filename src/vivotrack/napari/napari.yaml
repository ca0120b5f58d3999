name: vivotrack
display_name: vivotrack
categories: ["Annotation", "IO", "Measurement"]
contributions:
  commands:
    - id: vivotrack.get_reader
      title: Open a video or a results folder
      python_name: vivotrack.napari.reader:get_reader
    - id: vivotrack.panel
      title: Track and correct
      python_name: vivotrack.napari.panel:Panel
  readers:
    - command: vivotrack.get_reader
      accepts_directories: true
      filename_patterns:
        ["*.mp4", "*.m4v", "*.mov", "*.avi", "*.mkv", "*.webm", "*.mpg", "*.mpeg", "*.ts", "*.mts", "*.m2ts", "*.wmv",
         "*.flv", "*.ogv", "*.mxf", "*.dv", "*.gif", "*.vob", "*.y4m", "*.tif", "*.tiff", "*.btf", "*.tf8", "*.lsm",
         "*.stk", "*.nd2", "*.czi", "*.lif", "*.ome", "*.oir", "*.oif", "*.oib", "*.zarr", "*tracks.csv"]
  widgets:
    - command: vivotrack.panel
      display_name: Track and correct
