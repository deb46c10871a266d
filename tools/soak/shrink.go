package main

// shrink leaves out steps for as long as the same check still breaks: first many at
// a time, then single ones. It ends early when replay fails, as it does once time is up.
func shrink(found violation, replay func(sequence) (ending, error)) violation {
	for size := len(found.sequence.steps) / 2; size > 0; size /= 2 {
		// The last step broke the promise, so it stays.
		for start := 0; start+size < len(found.sequence.steps); {
			end, err := replay(found.sequence.without(start, start+size))
			if err != nil {
				return found
			}
			if end.violation != nil && end.violation.check == found.check {
				found = *end.violation
			} else {
				start += size
			}
		}
	}
	return found
}
