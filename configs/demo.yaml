# Simulated obsidian: 36 spectra of three sources, and six artefacts to assign.
input:
  paths: [../data/obsidian]
  samples: ../data/obsidian.csv
analyses:
  - classify: {label: source}
