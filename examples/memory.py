"""One session leaves word for the next. Runs in a temporary store."""

import tempfile

import agentctx

with tempfile.TemporaryDirectory() as folder:
    with agentctx.open_store(folder, create=True) as store:
        memory = store.memory
        memory.identity.set("Name", "Sam")
        memory.identity.add_never_do("Force-push a shared branch")
        memory.prefs.set("tooling", "Package manager", "npm")
        changed = memory.prefs.set("tooling", "package manager", "pnpm", source="said in review")
        print(f"{changed.key} was {changed.previous}, and is now {changed.value}.")
        memory.playbooks.save("release", ["Tag the commit", "Upload the wheel"], gotchas=["Sign the tag"])
        memory.journal.handover("Wrote the checkout form", next="Validate the address", project="shop")

    with agentctx.open_store(folder) as store:
        begun = store.memory.startup(project="shop", task="Carry on")
        assert begun.handover is not None
        print(f"Hello, {begun.identity.name}. Next: {begun.handover.get('Next')}.")
        for hit in store.memory.search("upload a wheel"):
            print(f"Found in {hit.path}: {hit.title}")
