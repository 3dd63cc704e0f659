package generate

import (
	"io"
	"strconv"
	"strings"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// The figures of the Nexmark benchmark, an online auction house.
const (
	// Each round of events is a person, three auctions and then 46 bids.
	eventsPerRound   = 50
	auctionsPerRound = 3
	// nexmarkSize is about how many bytes an event takes as JSON: 200, 500 and 100 by kind.
	nexmarkSize = 126

	eventsPerMilli = 10
	firstEvent     = 1767225600000 // 2026-01-01, in Unix milliseconds
	longestDelay   = 3000          // in milliseconds, of the one event in ten that is delayed

	firstID       = 1000
	firstCategory = 10
	categories    = 5

	// Events name one of the latest persons or auctions, or one of the next few to come.
	activePersons = 1000
	openAuctions  = 100
	idsAhead      = 10
	// hotEvery is how many persons or auctions come before another is the hot one.
	hotEvery = 100
)

var (
	personShape  = record.NewShape("kind", "id", "name", "email", "credit_card", "city", "state", "ts", "extra")
	auctionShape = record.NewShape(
		"kind", "id", "item", "description", "initial_bid", "reserve", "ts", "expires", "seller", "category", "extra")
	bidShape = record.NewShape("kind", "auction", "bidder", "price", "ts", "extra")

	givenNames  = strings.Fields("Ada Bruno Chloe Dev Elena Farid Grace Hugo Ines Jun Kofi")
	familyNames = strings.Fields("Abbott Baker Castro Dunn Eriksen Fox Gupta Hale Ito")
	homes       = []struct{ city, state string }{
		{"Tucson", "AZ"}, {"Mesa", "AZ"}, {"Fresno", "CA"}, {"San Diego", "CA"}, {"Boise", "ID"}, {"Nampa", "ID"},
		{"Eugene", "OR"}, {"Salem", "OR"}, {"Spokane", "WA"}, {"Tacoma", "WA"}, {"Casper", "WY"}, {"Laramie", "WY"},
	}
	priceDecades = []int{100, 1000, 10_000, 100_000, 1_000_000, 10_000_000}
)

// nexmark makes a range of events as they are asked for.
type nexmark struct {
	seed      uint64
	next, end int64

	dice
	text   []byte // of the current event
	fields [11]record.Value
}

func (g *nexmark) Next() (record.Record, error) {
	if g.next == g.end {
		return record.Record{}, io.EOF
	}
	number := g.next
	g.next++
	g.start(g.seed, g.next)
	g.text = g.text[:0]
	ts := firstEvent + number/eventsPerMilli
	if g.below(10) == 0 {
		ts -= 1 + g.below(longestDelay)
	}
	switch round, place := number/eventsPerRound, number%eventsPerRound; {
	case place == 0:
		return g.person(round, ts), nil
	case place <= auctionsPerRound:
		return g.auction(round*auctionsPerRound+place-1, round, ts), nil
	default:
		return g.bid((round+1)*auctionsPerRound-1, round, ts), nil
	}
}

// Persons and auctions are counted from 0, and are given their ids last.

func (g *nexmark) person(person, ts int64) record.Record {
	given, family, home := pick(&g.dice, givenNames), pick(&g.dice, familyNames), pick(&g.dice, homes)
	name := g.add(append(append(append(g.text, given...), ' '), family...))
	email := g.add(append(strconv.AppendInt(append(g.text, given...), firstID+person, 10), "@example.com"...))
	card := g.add(strconv.AppendInt(strconv.AppendInt(g.text, 1e7+g.below(9e7), 10), 1e7+g.below(9e7), 10))
	return g.record(personShape, record.Text("person"), record.Int(firstID+person), name, email, card,
		record.Text(home.city), record.Text(home.state), record.Int(ts), g.letters(22))
}

func (g *nexmark) auction(auction, lastPerson, ts int64) record.Record {
	// On average it lasts until as many more have begun as are open at once.
	const lasts = openAuctions * eventsPerRound / auctionsPerRound / eventsPerMilli
	initial := g.price()
	return g.record(auctionShape, record.Text("auction"), record.Int(firstID+auction), g.letters(12), g.letters(50),
		record.Int(initial), record.Int(initial+g.price()), record.Int(ts), record.Int(ts+1+g.below(2*lasts)),
		g.choose(lastPerson, activePersons, 75, 0), record.Int(firstCategory+g.below(categories)), g.letters(262))
}

func (g *nexmark) bid(lastAuction, lastPerson, ts int64) record.Record {
	// The hot bidder is the person after the hot seller.
	return g.record(bidShape, record.Text("bid"), g.choose(lastAuction, openAuctions, 50, 0),
		g.choose(lastPerson, activePersons, 75, 1), record.Int(g.price()), record.Int(ts), g.letters(8))
}

// choose returns the id of the hot person or auction, hotPercent times in a hundred, or
// else that of a recent one.
func (g *nexmark) choose(last int64, recent, hotPercent, hotPlace int64) record.Value {
	if g.below(100) < hotPercent {
		return record.Int(firstID + last - last%hotEvery + hotPlace)
	}
	oldest := max(last+1-recent, 0)
	return record.Int(firstID + oldest + g.below(int(last+1-oldest)+idsAhead))
}

// price is in cents, from a dollar up to a million, and as often of one length as another.
func (g *nexmark) price() int64 {
	least := pick(&g.dice, priceDecades)
	return int64(least) + g.below(9*least)
}

// letters returns random text, within a fifth of the given length.
func (g *nexmark) letters(about int) record.Value {
	text := g.text
	var bits uint64
	for i := range about - about/5 + int(g.below(about/5*2+1)) {
		if i%12 == 0 {
			bits = g.pcg.Uint64()
		}
		text, bits = append(text, 'a'+byte(bits%26)), bits/26
	}
	return g.add(text)
}

// add takes g.text with something appended, and returns that something.
func (g *nexmark) add(text []byte) record.Value {
	added := text[len(g.text):]
	g.text = text
	return record.BorrowText(added)
}

func (g *nexmark) record(shape *record.Shape, values ...record.Value) record.Record {
	return record.New(shape, append(g.fields[:0], values...))
}

func (g *nexmark) Meta() connector.Meta { return connector.Meta{Offset: g.next - 1} }
func (g *nexmark) Raw() []byte          { return nil }
func (g *nexmark) Close()               {}
