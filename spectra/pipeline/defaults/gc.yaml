# GC traces. Save this as recipe.yaml, and run:  spectra run -c recipe.yaml runs/
# Every key is optional. Settings that are left out are worked out from the peak widths.

input: {}
#  paths: [runs/]              # relative to this file; remove the {} above to use these keys
#  samples: batches.xlsx       # a sheet with a column of sample names
#  signal: FID1A               # where a run has several detectors
#  reference: {status: ok}     # the good batches; the others are judged against them

preprocess:
  - align: {}                  # remove retention drift
  - peaks: {}                  # areas above a local baseline; or {compounds: {n-butanol: 5.21, ...}}
  #   The solvent is left out. Other keys: threshold (% of the area at which a new peak fails a run), solvent,
  #   events (to overrule the integration), ladder and first_alkane (for retention indices).
  # - blank: {samples: ["blank*"]}                     # drop the peaks that the blanks explain
  # - normalize: {method: variable, name: n-butanol}   # the internal standard
  - scale: {method: auto}      # small peaks count as much as large ones

pca: {}                        # chosen by cross-validation; or {components: 3}

# analyses:
#   - consistency: {group: plant, standard: A, order: date}
