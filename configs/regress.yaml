# Predict one element from the others.
input:
  paths: [../data/porcelain.csv]
analyses:
  - regress: {response: Rb (ppm), method: pls, components: 6}
