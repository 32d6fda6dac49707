# Simulated porcelain: nine major elements of 36 sherds from three regions, and five unknowns.
input:
  paths: [../data/porcelain.csv]
  variables: [Na2O, MgO, Al2O3, SiO2, K2O, CaO, TiO2, MnO, Fe2O3]
preprocess:
  - transform: {method: log10}
  - scale: {method: auto}
analyses:
  - classify: {label: region}
