"""What every layer shares: errors, files, YAML, kernels. It loads neither torch nor Gymnasium."""
