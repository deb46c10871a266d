package driver

// shape is what a key's value must be. Its text is for messages.
type shape string

const (
	text       shape = "a string"
	number     shape = "a number"
	boolean    shape = "true or false"
	texts      shape = "a list of strings"
	textMaps   shape = "a block of strings, or a list of maps of strings"
	numberMaps shape = "a block of numbers, or a list of maps of numbers"
	textBlock  shape = "one block of strings"
	oneBlock   shape = "one block"
	blocks     shape = "a block, or a list of them"
)

// schema has the keys of a config, or of a block within it.
type schema struct {
	keys map[shape][]string
	// inner has the schema of each key whose shape is oneBlock or blocks.
	inner map[string]schema
	// needsOneOf names keys of which at least one must have a value.
	needsOneOf []string
}

// schemaOf returns what Nomad 1.11 and 2.0 accept.
func schemaOf(driver string) (_ schema, isBuiltIn bool) {
	switch driver {
	case "docker":
		return dockerSchema(), true
	case "exec":
		return schema{needsOneOf: []string{"command"}, keys: map[shape][]string{
			text:  {"command", "ipc_mode", "pid_mode", "work_dir"},
			texts: {"args", "cap_add", "cap_drop"},
		}}, true
	case "raw_exec":
		return schema{needsOneOf: []string{"command"}, keys: map[shape][]string{
			text:     {"cgroup_v2_override", "command", "work_dir"},
			number:   {"oom_score_adj"},
			texts:    {"args", "denied_envvars"},
			textMaps: {"cgroup_v1_override"},
		}}, true
	case "java":
		return schema{needsOneOf: []string{"jar_path", "class"}, keys: map[shape][]string{
			text:  {"class", "class_path", "ipc_mode", "jar_path", "pid_mode", "work_dir"},
			texts: {"args", "cap_add", "cap_drop", "jvm_options"},
		}}, true
	case "qemu":
		return schema{needsOneOf: []string{"image_path"}, keys: map[shape][]string{
			text:       {"accelerator", "drive_interface", "emulator", "image_path", "machine_type"},
			boolean:    {"graceful_shutdown", "guest_agent"},
			texts:      {"args"},
			numberMaps: {"port_map"},
		}}, true
	}
	return schema{}, false
}

func dockerSchema() schema {
	return schema{
		needsOneOf: []string{"image"},
		keys: map[shape][]string{
			text: {
				"cgroupns", "command", "cpuset_cpus", "hostname", "image", "image_pull_timeout", "ipc_mode", "ipv4_address",
				"ipv6_address", "isolation", "load", "mac_address", "network_mode", "pid_mode", "runtime", "userns_mode",
				"uts_mode", "volume_driver", "work_dir",
			},
			number: {"container_exists_attempts", "cpu_cfs_period", "memory_hard_limit", "oom_score_adj", "pids_limit", "shm_size"},
			boolean: {
				"advertise_ipv6_address", "auth_soft_fail", "cpu_hard_limit", "force_pull", "init", "interactive", "privileged",
				"readonly_rootfs", "tty",
			},
			texts: {
				"args", "cap_add", "cap_drop", "dns_options", "dns_search_domains", "dns_servers", "entrypoint", "extra_hosts",
				"group_add", "network_aliases", "ports", "security_opt", "volumes",
			},
			textMaps:   {"labels", "sysctl", "ulimit"},
			numberMaps: {"port_map"},
			textBlock:  {"storage_opt"},
			oneBlock:   {"auth", "healthchecks", "logging"},
			blocks:     {"devices", "mount", "mounts"},
		},
		inner: map[string]schema{
			"auth":         {keys: map[shape][]string{text: {"email", "password", "server_address", "username"}}},
			"devices":      {keys: map[shape][]string{text: {"cgroup_permissions", "container_path", "host_path"}}},
			"healthchecks": {keys: map[shape][]string{boolean: {"disable"}}},
			"logging":      {keys: map[shape][]string{text: {"driver", "type"}, textMaps: {"config"}}},
			"mount":        mountSchema(),
			"mounts":       mountSchema(),
		},
	}
}

func mountSchema() schema {
	return schema{
		keys: map[shape][]string{
			text:     {"source", "target", "type"},
			boolean:  {"readonly"},
			oneBlock: {"bind_options", "tmpfs_options", "volume_options"},
		},
		inner: map[string]schema{
			"bind_options":  {keys: map[shape][]string{text: {"propagation"}}},
			"tmpfs_options": {keys: map[shape][]string{number: {"mode", "size"}}},
			"volume_options": {
				keys:  map[shape][]string{boolean: {"no_copy"}, textMaps: {"labels"}, oneBlock: {"driver_config"}},
				inner: map[string]schema{"driver_config": {keys: map[shape][]string{text: {"name"}, textMaps: {"options"}}}},
			},
		},
	}
}

func (s schema) shapes() map[string]shape {
	shapes := map[string]shape{}
	for want, keys := range s.keys {
		for _, key := range keys {
			shapes[key] = want
		}
	}
	return shapes
}
