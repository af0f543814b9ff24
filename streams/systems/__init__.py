"""The systems that kubefold folds, one module or small package each."""
