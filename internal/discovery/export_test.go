package discovery

// MaxScrapes is how many agents of one sort are read at once.
const MaxScrapes = maxScrapes

// Scraping reports whether any agent is being read, or waits to be.
func (d *Agents) Scraping() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.agents {
		if a.scraping {
			return true
		}
	}
	return false
}
