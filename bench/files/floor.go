package main

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"strconv"
)

// floor does the job with as little as it can: on one core, in one pass, with its fields written into the
// code. It checks nothing, and saves no progress.
func floor(input, output string) error {
	in, inErr := os.Open(input)
	out, outErr := os.Create(output)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	lines, results := bufio.NewScanner(in), bufio.NewWriterSize(out, 256<<10)
	for lines.Buffer(make([]byte, 256<<10), 0); lines.Scan(); {
		var o order
		if o.scan(lines.Bytes()); string(o.status) == `"paid"` && number(o.quantity) >= 2 {
			_, _ = results.Write(o.append(results.AvailableBuffer())) // Flush has the error
		}
	}
	return errors.Join(lines.Err(), results.Flush(), out.Close(), in.Close())
}

// order has the JSON of each value.
type order struct{ id, customer, status, quantity, price, country []byte }

func (o *order) scan(line []byte) {
	for len(line) > 2 { // it starts with a bracket or a comma
		end := 2 + bytes.IndexByte(line[2:], '"')
		name, rest := line[2:end], line[end+2:]
		n := 0
		switch rest[0] {
		case '{':
		case '"':
			for n = 1; rest[n] != '"'; n++ {
				if rest[n] == '\\' {
					n++
				}
			}
			n++
		default:
			for rest[n] != ',' && rest[n] != '}' {
				n++
			}
		}
		switch line = rest[n:]; string(name) {
		case "order_id":
			o.id = rest[:n]
		case "customer_id":
			o.customer = rest[:n]
		case "status":
			o.status = rest[:n]
		case "quantity":
			o.quantity = rest[:n]
		case "price_cents":
			o.price = rest[:n]
		case "country":
			o.country = rest[:n]
		}
	}
}

func number(digits []byte) (n int64) {
	for _, digit := range digits {
		n = 10*n + int64(digit-'0')
	}
	return n
}

func (o *order) append(dst []byte) []byte {
	total, tier := number(o.quantity)*number(o.price), "bronze"
	if total >= 100_000 {
		tier = "gold"
	} else if total >= 30_000 {
		tier = "silver"
	}
	dst = append(append(dst, `{"order_id":`...), o.id...)
	dst = append(append(dst, `,"customer_id":`...), o.customer...)
	dst = append(append(dst, `,"country":`...), o.country...)
	dst = strconv.AppendInt(append(dst, `,"total_cents":`...), total, 10)
	return append(append(append(dst, `,"tier":"`...), tier...), "\"}\n"...)
}
