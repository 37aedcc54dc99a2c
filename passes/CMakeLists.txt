ingot_tablegen(generated Passes.td Passes.h.inc -gen-pass-decls -name Ingot)

ingot_library(IngotPasses
  AddLoss.cpp
  AddUpdates.cpp
  ArenaLayout.cpp
  AssignDevices.cpp
  ChooseTrained.cpp
  CollectChecks.cpp
  Decompose.cpp
  Destinations.cpp
  Differentiate.cpp
  FoldBatchNorm.cpp
  Fuse.cpp
  GradientBuckets.cpp
  Hoist.cpp
  Infer.cpp
  InsertWaits.cpp
  KernelOutliner.cpp
  MemoryPlan.cpp
  MergeProducts.cpp
  NarrowWeights.cpp
  Place.cpp
  Plan.cpp
  Recognize.cpp
  RowIndependence.cpp
  Rows.cpp
  Simplify.cpp
  SinkTransposes.cpp
  VerifyPlan.cpp
  WeightAnalysis.cpp
  GENERATED ${generated}
  LINK IngotOps)
