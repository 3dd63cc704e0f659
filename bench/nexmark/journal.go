package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// journal is a folder with a file for each measurement. Their names say all that
// they depend on, so those of other programs or inputs are never mixed in.
type journal string

// remember returns the saved measurement of that name, or else takes and saves it.
func remember[T any](j journal, name string, take func() (T, error)) (T, error) {
	entry := struct {
		Name  string
		Value T
	}{Name: name}
	path := filepath.Join(string(j), fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(name))))
	if saved, err := os.ReadFile(path); err == nil && json.Unmarshal(saved, &entry) == nil {
		log.Printf("%s, as saved: %+v", name, entry.Value)
		return entry.Value, nil
	}
	var err error
	if entry.Value, err = take(); err != nil {
		return entry.Value, err
	}
	log.Printf("%s: %+v", name, entry.Value)
	text, err := json.Marshal(entry)
	return entry.Value, errors.Join(err, os.MkdirAll(string(j), 0o777), os.WriteFile(path, text, 0o666))
}
