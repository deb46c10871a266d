# Put each group on the node that has the most memory left.

def free_mb(node):
    return get_node_resources(node.name).memory_free_mb

def place(request, candidates):
    if request.type in ("system", "sysbatch"):
        return
    need = get_group_resources().memory_mb * request.count
    fit = [node for node in candidates if free_mb(node) >= need]
    if not fit:
        fail("no node has %d MB free for group %r. Ask for less, or add a node." % (need, request.group))
    best = max(fit, key = free_mb)
    log_info(best.name, " has the most free memory, ", free_mb(best), " MB")
    set_target(best.name)
