"""The one fit loop. It needs torch and Lightning alone, so a bare GPU machine can run it."""
