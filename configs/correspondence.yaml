# Which regions go with low, middling or high contents?
input:
  paths: [../data/porcelain.csv]
analyses:
  - correspondence: {method: multiple, columns: [region, Rb, Zr, CaO], bins: 3}
