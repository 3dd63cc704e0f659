package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func parseSize(text string) (int64, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64/2 || strings.Contains(text, ",") {
		return 0, errors.New("is not a size, such as 512KiB, 256MiB or 2GiB")
	}
	return int64(n), nil
}

var days = regexp.MustCompile(`^([0-9.]+)d(.*)$`)

func parseDuration(text string) (int64, error) {
	text = strings.ReplaceAll(text, " ", "")
	if parts := days.FindStringSubmatch(text); parts != nil {
		if n, err := strconv.ParseFloat(parts[1], 64); err == nil {
			text = strconv.FormatFloat(24*n, 'f', -1, 64) + "h" + parts[2]
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("is not a duration; write a number and ms, s, m, h or d, as in 30s")
	}
	return int64(d), nil
}

// parseRate returns a number per second.
func parseRate(text string) (float64, error) {
	count, unit, _ := strings.Cut(strings.NewReplacer(" ", "", "_", "").Replace(text), "/")
	n, err := strconv.ParseFloat(count, 64)
	seconds := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[unit]
	if err != nil || seconds == 0 || !(n > 0) || math.IsInf(n, 0) {
		return 0, errors.New("is not a rate, such as 1000/s or 500/m")
	}
	return n / seconds, nil
}
