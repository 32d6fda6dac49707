# A map of the sherds that keeps the order of their distances.
input:
  paths: [../data/porcelain.csv]
analyses:
  - mds: {method: nonmetric}
