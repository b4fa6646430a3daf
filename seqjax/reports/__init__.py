"""Tables, plots and pages, drawn from run folders alone."""
