"""Speed, as ratios to peers in the same run. The method and the figures are in docs/performance.md."""
