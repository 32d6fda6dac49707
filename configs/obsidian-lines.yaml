# The demo's spectra as a table of line areas, relative to the Compton peak.
input:
  paths: [../data/obsidian]
  samples: ../data/obsidian.csv
preprocess:
  - crop: {}
  - drift: {}
  - normalize: {method: compton}
  - lines: {}
  - scale: {method: auto}
analyses:
  - classify: {label: source}
