# Simulated porcelain: nine trace elements of 36 sherds from three regions, and five unknowns.
input:
  paths: [../data/porcelain.csv]
  variables: [Cr, Ni, Cu, Zn, Rb, Sr, Y, Zr, Ba]
preprocess:
  - transform: {method: log10}
  - scale: {method: auto}
analyses:
  - classify: {label: region}
