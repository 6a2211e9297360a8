"""From a roster to each driver's results. All but `batch` and `workers` runs on a worker."""
