# Which elements vary together? Then, which groups do the sherds form on those factors?
input:
  paths: [../data/porcelain.csv]
analyses:
  - factor: {factors: 2, rotation: varimax}
  - cluster: {method: kmeans, space: factor, compare: region}
