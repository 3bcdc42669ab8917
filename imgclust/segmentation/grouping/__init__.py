"""From a learned colour to regions: VERI atoms, their graph, the merge rule, seeds and the background."""
