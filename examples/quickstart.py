"""One agent writes down what it learned, and another finds it. Runs in a temporary store."""

import tempfile

import agentctx

with tempfile.TemporaryDirectory() as folder:
    with agentctx.open_store(folder, create=True) as store, store.run("fix flaky tests") as run:
        run.append(
            "trap",
            "pytest -n hides print output",
            body="Workers do not forward stdout. Run without -n to debug.",
            why="An hour went into a test that seemed never to run.",
        )
        leaky = run.append("lesson", "Start the test database first", body="DB_PASSWORD=" + "s3cr3t-Value")
        print(f"Stored without the secret: {leaky.body}")

    # Later, in another session.
    with agentctx.open_store(folder) as store:
        for hit in store.ledger.search("why are my prints missing in parallel pytest?", limit=1):
            print(f"Found {hit.note.id}: {hit.note.title}\n  {hit.note.body}")
