// Owns the precompiled header that every target on MLIR reuses.
