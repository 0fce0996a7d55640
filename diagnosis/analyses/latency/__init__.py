"""Where a request spends its time, and why throughput falls under load."""
