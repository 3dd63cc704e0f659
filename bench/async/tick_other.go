//go:build !linux

package main

func sharpenTimers() error { return nil }
