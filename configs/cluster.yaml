# Which groups do the sherds form, and do two methods agree?
input:
  paths: [../data/porcelain.csv]
analyses:
  - cluster: {name: ward, method: ward, compare: region}
  - cluster: {name: kmeans, method: kmeans, compare: region}
