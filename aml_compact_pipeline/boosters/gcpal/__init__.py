"""GCPAL (Lu and Wang, Int. J. Comput. Intell. Syst. 17:307, 2024), made causal and sized for a CPU."""
