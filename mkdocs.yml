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
extra_css: [site.css]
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
            show_bases: false
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
nav:
  - Home: index.md
  - Tutorials:
      - Rolling and adhesion: tutorial-cells.md
      - Crawling and emigration: tutorial-cascade.md
      - Moving tissue: tutorial-tissue.md
  - Guides:
      - study.md
      - viewer.md
      - Stereo: stereo.md
      - scoring.md
  - Reference:
      - results.md
      - measures.md
      - The cascade: cascade.md
      - recordings.md
      - Video files: video.md
      - Track files and tables: formats.md
      - api.md
      - glossary.md
  - Methods for cells:
      - automatic (default): methods/automatic.md
      - residual: methods/residual.md
      - linked: methods/linked.md
      - optical-flow: methods/optical-flow.md
      - affine: methods/affine.md
      - snake: methods/snake.md
      - monte-carlo: methods/monte-carlo.md
  - Methods for tissue:
      - anchored (default): methods/anchored.md
      - log-ratio: methods/log-ratio.md
  - The project: [benchmarks.md, speed.md, architecture.md]
