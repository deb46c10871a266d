# Every artifact must name the bytes that it expects: by a checksum, or for git by a commit.

def is_commit(ref):
    return len(ref) in (40, 64) and ref.strip("0123456789abcdef") == ""

def options_of(artifact):
    options = dict(artifact.GetterOptions)
    for pair in artifact.GetterSource.partition("?")[2].split("&"):
        name, _, value = pair.partition("=")
        options.setdefault(name, value)
    return options

def check(job):
    for group in job.TaskGroups:
        for task in group.Tasks:
            for artifact in task.Artifacts:
                options = options_of(artifact)
                if not options.get("checksum") and not is_commit(options.get("ref", "")):
                    deny("task %r fetches %s with no checksum or commit. Add one, or set pin-artifacts." % (task.Name, artifact.GetterSource))
