# Keep each group on the nodes that it runs on, as for data on a local disk.
# Nomad chooses for a new group, and for one whose nodes no longer take work.

def place(request, candidates):
    if request.current_nodes and request.type not in ("system", "sysbatch"):
        set_target(*request.current_nodes)
