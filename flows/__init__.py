"""The application: commands, flows, steps, problems, reports and the fit loop."""
