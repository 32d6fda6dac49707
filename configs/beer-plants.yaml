# Simulated beer: three plants that brew one brand, against plant A.
input:
  paths: [../data/beer/plants.csv.xz]
  samples: ../data/beer/plants-samples.csv
preprocess:
  - align: {}
  - peaks:
      compounds:
        acetaldehyde: 1.35
        dimethyl sulphide: 1.72
        ethyl acetate: 2.85
        n-propanol: 3.40
        isobutanol: 4.05
        isoamyl acetate: 4.70
        n-butanol: 5.25
        amyl alcohols: 6.10
        ethyl hexanoate: 6.75
        ethyl octanoate: 7.50
  - normalize: {method: variable, name: n-butanol}
  - scale: {method: auto}
analyses:
  - consistency: {group: plant, standard: A}
