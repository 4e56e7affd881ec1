package object

type Snapshot = snapshot

// Having gives the snapshot of an object that the server describes with this JSON.
func Having(description string) Snapshot {
	object, err := new(Wish).parseRecord([]byte(description))
	if err != nil {
		panic(err)
	}
	return snapshot{object: object}
}
