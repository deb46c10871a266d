# No image may float on `latest`, and no container may be privileged.

def floats(image):
    name = image.split("/")[-1]  # a registry's port has a colon too
    return "@" not in name and (":" not in name or name.endswith(":latest"))

def check(job):
    for group in job.TaskGroups:
        for task in group.Tasks:
            if task.Driver not in ("docker", "podman"):
                continue
            image = task.Config.get("image", "")
            if floats(image):
                deny("task %r runs %s, which means latest. Name a version." % (task.Name, image))
            if str(task.Config.get("privileged", False)).lower() not in ("false", "0"):
                deny("task %r is privileged. Add only the capabilities that it needs." % task.Name)
