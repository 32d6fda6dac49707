# A table of samples by variables. Save this as recipe.yaml, and run:  spectra run -c recipe.yaml table.csv
# Every key is optional.

input: {}
#  paths: [results.csv]        # relative to this file; remove the {} above to use these keys
#  variables: [Rb, Sr, Zr]     # by default, every column of measurements
#  exclude: {type: blank}

preprocess:
  - transform: {method: elements}   # logarithms, if it is a table of elements; or log10, or clr for compositions
  - scale: {method: auto}           # unit variance. For a core, use  - reliability: {}  as a run with no recipe does

pca: {}                        # chosen by cross-validation; or {components: 3}, {variance: 0.85}, {rule: kaiser}

# analyses:
#   - classify: {label: source}
#   - cluster: {method: ward}
