# Simulated hair: whole spectra, only centred. PC1 is the amount of hair, and the groups lie in the small components.
input:
  paths: [../data/hair.csv]
preprocess: []
analyses:
  - classify: {label: treatment}
