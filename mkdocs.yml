site_name: vivotrack
site_description: Track cells and tissue in video of the living body, on a laptop's CPU.
strict: true
use_directory_urls: false # so that the site can be read from disk
validation:
  anchors: warn
  nav:
    omitted_files: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [pymdownx.superfences, pymdownx.highlight, tables, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
nav:
  - index.md
  - Tutorials: [tutorial-cells.md, tutorial-cascade.md, tutorial-tissue.md]
  - Guides: [study.md, viewer.md, stereo.md, scoring.md]
  - Reference:
      [results.md, measures.md, cascade.md, recordings.md, video.md, formats.md, api.md, glossary.md]
  - Methods:
      - methods/automatic.md
      - methods/residual.md
      - methods/linked.md
      - methods/optical-flow.md
      - methods/anchored.md
      - methods/affine.md
      - methods/snake.md
      - methods/monte-carlo.md
      - methods/log-ratio.md
  - The project: [benchmarks.md, speed.md, architecture.md]
