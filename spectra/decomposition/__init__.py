"""Principal components: the solvers, the model, and the limits that judge samples."""
