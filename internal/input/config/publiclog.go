package config

// WithPublicLog returns c for a run whose log anyone can read. A task may print a
// secret that nobody can redact, so its output is then shown only if log-lines is set.
func (c *Config) WithPublicLog() *Config {
	public := *c
	public.logIsPublic = true
	public.withholdOutput(nil)
	return &public
}

// withholdOutput takes the default of log-lines away from a public log. between is a manifest's values.
func (c *Config) withholdOutput(between Values) {
	isAskedFor := len(c.given["log-lines"])+len(between["log-lines"]) > 0
	if c.logIsPublic && !isAskedFor {
		c.Options.LogLines, c.Options.WithholdsOutput = 0, true
	}
}

// WhyNoOutput ends a sentence such as "logs are not shown, as …", where LogLines is 0.
func (o Options) WhyNoOutput() string {
	if o.WithholdsOutput {
		return "the repository is public and a task may print a secret; set log-lines to show that to everyone"
	}
	return "log-lines is 0"
}
