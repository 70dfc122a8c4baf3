package host

// A copy of the store can hold a consent that has since been withdrawn or used.
// So the store keeps a marker of each one where no copy or rollback reaches,
// and doubts a consent that has none.

// Consents gives the IDs of the permissions to destroy an install that the host
// holds now: its open order, its right to a script with `boot: always`, and the
// right of a bootstrap install to the one order of `then`. That last
// right and its order have the same ID.
func (h Host) Consents() []string {
	var ids []string
	if h.Ordered() || h.EraseOrdered() {
		ids = append(ids, h.Order.ID)
	}
	if h.Reusable != "" {
		ids = append(ids, reuseID(h.Reusable))
	}
	if h.Unguarded {
		ids = append(ids, h.unguardedID())
	}
	return ids
}

// Doubt gives the host with the consent of that ID waiting to be confirmed.
func (h Host) Doubt(id string) Host {
	if h.Order != nil && h.Order.ID == id {
		order := *h.Order
		order.Unconfirmed = true
		h.Order = &order
	}
	if reuseID(h.Reusable) == id {
		h.Reusable = ""
	}
	if h.unguardedID() == id {
		h.Unguarded = false
	}
	return h
}

func (h Host) unguardedID() string { return "always-" + h.ID }

func reuseID(installID string) string { return "reuse-" + installID }
