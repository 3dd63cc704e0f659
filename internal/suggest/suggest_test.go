package suggest

import "testing"

func TestNearest(t *testing.T) {
	fields := []string{"status", "card", "quantity", "id"}
	for name, want := range map[string]string{
		"staus": "status", "STATUS": "status", "crad": "card", "qantiti": "quantity", "paid": "", "x": "", "": "",
	} {
		if got := Nearest(name, fields); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
