"""Each benchmark times seqjax beside a peer in one run: `python -m benchmarks.NAME`."""
