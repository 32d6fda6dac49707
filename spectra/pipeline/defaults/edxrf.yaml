# EDXRF spectra. Save this as recipe.yaml, and run:  spectra run -c recipe.yaml exports/
# Every key is optional. Windows that are left out are worked out from the peak widths.

input: {}
#  paths: [exports/]           # relative to this file; remove the {} above to use these keys
#  samples: sherds.xlsx        # a sheet with a column of sample names
#  signal: 40 kV               # a beam, or a list of beams for one model
#  replicates: sherd           # rows that share this column are one object
#  calibration: {gain: 0.02, offset: 0}   # keV, for files that have none

preprocess:
  - crop: {}                         # drop the zero peak and the empty top channels
  - despike: {}                      # hot channels
  - drift: {}                        # gain and offset, from the spectra's own lines
  - normalize: {method: live_time}   # or compton, or total. Remove this if the files state no live time
  - snip: {}                         # the continuum. For organic samples, keep the scatter: {keep: [17, 23]}
  - scale: {method: poisson}         # weight by counting noise
# For a table of elements or element maps, replace the last two by  - lines: {}  and  - scale: {method: auto}
# For concentrations, put  - calibrate: {}  between those, and columns such as "Rb (ppm)" in the sheet

pca: {}                              # chosen by cross-validation; or {components: 10}

# analyses:
#   - phases: {}                     # what a map or a batch of mixtures is made of
#   - classify: {label: folder, method: lda}
