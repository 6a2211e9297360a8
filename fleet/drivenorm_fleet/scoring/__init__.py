"""From a roster to each driver's results. Everything here but `batch` and `workers` runs on a worker."""
