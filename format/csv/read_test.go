package csv_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/csv"
	ft "github.com/weir/weir/format/internal/formattest"
	"github.com/weir/weir/record"
)

type (
	opts  = csv.Options
	types = map[string]string
	rows  = []string
)

var yes, no = new(true), new(false)

func expect(t *testing.T, o opts, stream string, want ...string) {
	t.Helper()
	f := csv.Records(o)
	items := ft.Read(t, f, stream, ft.Feed{})
	ft.Expect(t, items, want...)
	ft.Same(t, ft.Read(t, f, stream, ft.Feed{Sizes: []int{7, 1, 60_000}, Resume: true}), items)
	ft.Replays(t, f, stream, items[:min(len(items), 20)])
}

func TestSpellingsOfOneTable(t *testing.T) {
	for name, tc := range map[string]struct {
		opts
		stream string
	}{
		"clean":                 {opts{}, "id,name,price\n1,\"a, b\",1.5\n2,,20\n"},
		"CRLF, no last newline": {opts{}, "id,name,price\r\n1,\"a, b\",1.5\r\n2,,20"},
		"CR CR LF":              {opts{}, "id,name,price\r\r\n1,\"a, b\",1.5\r\r\n2,,20\r\r\n"},
		"CR":                    {opts{}, "id,name,price\r1,\"a, b\",1.5\r2,,20\r"},
		"blank lines":           {opts{}, "\n \nid,name,price\n\n1,\"a, b\",1.5\n  \r\n2,,20\n\n"},
		"all quoted":            {opts{}, `"id","name","price"` + "\n" + `"1","a, b","1.5"` + "\n" + `"2","","20"`},
		"semicolons":            {opts{}, "id;name;price\n1;a, b;1.5\n2;;20\n"},
		"tabs":                  {opts{}, "id\tname\tprice\n1\ta, b\t1.5\n2\t\t20\n"},
		"bars":                  {opts{}, "id|name|price\n1|a, b|1.5\n2||20\n"},
		"carets":                {opts{Delimiter: "^"}, "id^name^price\n1^a, b^1.5\n2^^20\n"},
		"spaces":                {opts{Delimiter: " "}, "id name price\n1 \"a, b\" 1.5\n2  20\n"},
		"sep":                   {opts{}, "sep=^\r\nid^name^price\r\n1^a, b^1.5\r\n2^^20\r\n"},
		"decimal commas":        {opts{}, "id;name;price\n1;a, b;1,5\n2;;20\n"},
		"quoted decimal commas": {opts{DecimalComma: yes}, "id,name,price\n1,\"a, b\",\"1,5\"\n2,,20\n"},
		"spaces after commas":   {opts{}, "id, name, price\n1, \"a, b\" , 1.5\n2, , 20\n"},
		"spaces around numbers": {opts{}, "id ,name,price\n 1,\"a, b\",1.5 \n 2,,20\n"},
		"trailing delimiters":   {opts{}, "id,name,price,,\n1,\"a, b\",1.5,,\n2,,20,,\n"},
		"but for the header":    {opts{}, "id,name,price\n1,\"a, b\",1.5,\n2,,20,\n"},
		"only in the header":    {opts{}, "id,name,price,\n1,\"a, b\",1.5\n2,,20\n"},
		"title":                 {opts{SkipRows: 2}, "5\" disks; all\n\nid,name,price\n1,\"a, b\",1.5\n2,,20\n"},
		"null values":           {opts{NullValues: rows{"NA"}}, "id,name,price\n1,\"a, b\",1.5\n2,NA,20\n"},
		"no header":             {opts{Columns: rows{"id", "name", "price"}}, "1,\"a, b\",1.5\n2,,20\n"},
		"the header repeats":    {opts{Columns: rows{"id", "name", "price"}}, "id,name,price\n1,\"a, b\",1.5\n2,,20\n"},
		"renamed":               {opts{Columns: rows{"id", "name", "price"}, Header: yes}, "A,B,C\n1,\"a, b\",1.5\n2,,20\n"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, tc.opts, tc.stream, `{"id":1,"name":"a, b","price":1.5}`, `{"id":2,"name":null,"price":20}`)
		})
	}
}

var readCases = []struct {
	name string
	opts
	stream string
	want   rows
}{
	{"empty", opts{}, "", nil},
	{"only a header", opts{}, "a,b", nil},
	{"quotes", opts{}, "a,\"b\n\"\"c\"\n\"x\r\n\"\"y\"\"\",5\" disk\n\"\",\n", rows{`{"a":"x\r\n\"y\"","b\n\"c":"5\" disk"}`, `{"a":"","b\n\"c":null}`}},
	{"no quotes", opts{Quotes: no}, "a\tb\n\"x\" y\t\"\n", rows{`{"a":"\"x\" y","b":"\""}`}},
	{"text after a quote", opts{}, "a,b\n\"x\" y,1\nz,2\n", rows{"bad: cell 1 has text after…quotes: false", `{"a":"z","b":2}`}},
	{"unclosed quote", opts{}, "a,b\n1,\"x\n2,y\n3,\"z\"\n4,\"w\n5,v\n",
		rows{"bad: cell 2 opens a quote…", `{"a":2,"b":"y"}`, `{"a":3,"b":"z"}`, "bad: cell 2 opens a quote…", `{"a":5,"b":"v"}`}},
	{"unclosed quote in the header", opts{}, "a,\"b\n1,2\n", rows{"fatal: the first row: cell 2 opens a quote…"}},
	{"too many cells", opts{}, "a,b\n1,2,3\n", rows{"bad: the row has 3 cells, not 2…"}},
	{"too few cells", opts{}, "a,b\n1\n1,2\n1,2,\n", rows{"bad: the row has 1 cell, not 2…", `{"a":1,"b":2}`, "bad: the row has 3 cells…"}},
	{"one column", opts{}, "a\nx; y\n \nz\nw|v\nu,t\n", rows{`{"a":"x; y"}`, `{"a":" "}`, `{"a":"z"}`, `{"a":"w|v"}`, "bad: …2 cells…set delimiter"}},
	{"names", opts{}, ",id,id,id_2,column1\nv,w,x,y,z\n", rows{`{"column1_":"v","id":"w","id_2_":"x","id_2":"y","column1":"z"}`}},
	{"a last column without a name", opts{}, "a,b,\n1,1,\n2,2,x\n", rows{`{"a":1,"b":1,"column3":null}`, `{"a":2,"b":2,"column3":"x"}`}},
	{"no header", opts{Header: no}, "1,x\n", rows{`{"column1":1,"column2":"x"}`}},
	{"no header, untold", opts{}, "x,1\ny,2.5\n", rows{`fatal: …looks like data, with "1"…header: false…`}},
	{"years for names", opts{Header: yes}, "x,2020\ny,2\n", rows{`{"x":"y","2020":2}`}},
	{"joined files", opts{}, "a,b\n1,x\na,b\n2,y\n", rows{`{"a":1,"b":"x"}`, `bad: column "a"…`, `{"a":2,"b":"y"}`}},

	{"title", opts{}, "Report\n\na;b\nx;y\n", rows{`fatal: "Report" looks like a title…skip_rows: 2,…`}},
	{"titles", opts{}, "Report\nof May\na;b\n1;2\n", rows{"fatal: …skip_rows: 2,…"}},
	{"padded title", opts{}, "Report,,\n,,\na,b,c\nx,y,z\n", rows{"fatal: …skip_rows: 2,…"}},
	{"title with a comma", opts{}, "Report, May\na,b,c\n1,2,3\n", rows{"fatal: …skip_rows: 1,…"}},
	{"title as wide as the table", opts{}, "Sales, 2025\na,b\n1,x\n", rows{"fatal: …skip_rows: 1,…"}},
	{"title with a comma above text", opts{}, "# by x, y\n# for v, w\na,b,c\nx,y,z\nx,y,z\n", rows{"fatal: …skip_rows: 2,…"}},
	{"spaces only in the header", opts{}, "a, b\nx,y\nv,w\n", rows{`{"a":"x","b":"y"}`, `{"a":"v","b":"w"}`}},
	{"title, header set", opts{Header: yes}, "Report\na,b\n1,2\n", rows{"bad: …skip_rows…", "bad: …skip_rows…"}},
	{"another table in a cell", opts{}, "a;b\n1;\"\nx,y\nx,y\nx,y\n\"\n", rows{`{"a":1,"b":"\nx,y\nx,y\nx,y\n"}`}},
	{"two delimiters", opts{}, "a, b;c\nx, y;z\n", rows{`fatal: both "," and ";"…set delimiter`}},
	{"Windows-1252", opts{}, "a,b\ncaf\xe9,1\nx,2\n", rows{"bad: …encoding: windows-1252", `{"a":"x","b":2}`}},
	{"Windows-1252 header", opts{}, "caf\xe9,b\nx,2\n", rows{"fatal: …encoding: windows-1252"}},
	{"UTF-16", opts{}, "a\x00,\x00b\x00\n\x001\x00,\x002\x00\n\x00", rows{"fatal: …encoding: utf-16le"}},

	{"types", opts{}, "i,d,b,zip,day,none\n9007199254740993,1.10,TRUE,10001,2026-01-02,\n-1,-.5,false,00501,2026-01-03,\n",
		rows{`{"i":9007199254740993,"d":1.10,"b":true,"zip":"10001","day":"2026-01-02","none":null}`, `{"i":-1,"d":-0.5,"b":false,"zip":"00501","day":"2026-01-03","none":null}`}},
	{"mixed", opts{}, "a,b,c\n1,1,+1\ntrue,0E0x,+2\n", rows{`{"a":"1","b":"1","c":"+1"}`, `{"a":"true","b":"0E0x","c":"+2"}`}},
	{"thousands", opts{}, "a;b\n1.200;1.234,50\n3;-0,5\n", rows{`{"a":1200,"b":1234.50}`, `{"a":3,"b":-0.5}`}},
	{"thousands or not", opts{}, "a;b\n1,200;x\n", rows{`fatal: column "a": "1,200" may have a decimal comma; set decimal_comma…`}},
	{"points or not", opts{}, "a;b\n1.200;x\n", rows{`fatal: column "a": the point in "1.200"…decimal_comma…`}},
	{"both marks", opts{}, "a;b\n1,5;2.5\n", rows{"fatal: …decimal_comma…"}},
	{"a list or a number", opts{}, "a\tb\n1,5\tx\n", rows{"fatal: …decimal_comma…"}},
	{"a list", opts{DecimalComma: no}, "a;b\n1,5;1.200\n", rows{`{"a":"1,5","b":1.200}`}},
	{"a list by its type", opts{Types: types{"a": "text"}}, "a\tb\n1,5\tx\n", rows{`{"a":"1,5","b":"x"}`}},
	{"commas in both roles", opts{}, "a,b\n\"1,5\",x\n", rows{`{"a":"1,5","b":"x"}`}},

	{"set types", opts{Types: types{"a": "text", "b": "decimal(6,2)", "c": "timestamp", "d": "bigint"}, DecimalComma: yes},
		"a;b;c;d\n1;1,5;2026-01-02 03:04:05;007\n2;;;x\n3;1.5;;\n",
		rows{`{"a":"1","b":1.50,"c":"2026-01-02T03:04:05Z","d":7}`, `bad: column "d": …"x"…types…`, `bad: column "b": "1.5" has a decimal point…`}},
	{"wrong name in types", opts{Types: types{"quantty": "text"}}, "id,quantity\n1,2\n", rows{`fatal: types: there is no column "quantty"; did you mean "quantity"?`}},
	{"strange name in types", opts{Types: types{"x": "text"}}, "id,quantity\n1,2\n", rows{`fatal: …["id" "quantity"]`}},
}

func TestRead(t *testing.T) {
	for _, tc := range readCases {
		t.Run(tc.name, func(t *testing.T) { expect(t, tc.opts, tc.stream, tc.want...) })
	}
}

func TestTSVGoesByName(t *testing.T) {
	ft.Expect(t, ft.Read(t, csv.Records(opts{}), "a,b\nx,y\n", ft.Feed{Name: "d/x.TSV"}), `{"a,b":"x,y"}`)
}

func TestColumnHasOneKind(t *testing.T) {
	s, _ := csv.Records(opts{}).NewSplitter("", nil)
	data := []byte("a,b\n1,2\n3,NaN\n4,4.5\n")
	start, end, _ := s.Split(data, format.End)
	r, err := s.Decode(data[start:end]).Next()
	if err != nil || r.Get("a").Kind() != record.KindInt || r.Get("b").Kind() != record.KindFloat || r.Get("b").Float() != 2 {
		t.Fatalf("got %v, %v", r, err)
	}
}

func TestLaterCellsThatDoNotFit(t *testing.T) {
	const header, row = "quantity,unit price,ok,note\n", "1,1.5,true,"
	head := header + strings.Repeat(row+strings.Repeat("x", 1000)+"\n", 1100)
	stream := head + "n/a,1,true,\n1.5,1,true,\n00501,1,true,\n1,x,true,\n1,1,yes,\n" + row + "2\n"
	items := ft.Read(t, csv.Records(opts{}), stream, ft.Feed{Sizes: []int{300_000}, Resume: true})[1100:]
	ft.Expect(t, items,
		`bad: column "quantity": "n/a" is not a number; set types: {quantity: text}`,
		`bad: column "quantity": "1.5" is not an integer; set types: {quantity: double}`,
		`bad: column "quantity": "00501" would lose its leading zeros as a number; set types: {quantity: text}`,
		`bad: column "unit price": "x" is not a number; set types: {"unit price": text}`,
		`bad: column "ok": "yes" is not true or false; set types: {ok: text}`,
		`{"quantity":1,"unit price":1.5,"ok":true,"note":"2"}`)

	replay := func(o opts, raw string) []ft.Item { return ft.Replay(csv.Records(o), items[0].State, raw) }
	ft.Expect(t, replay(opts{Types: types{"quantity": "text"}}, "n/a,1,true,"), `{"quantity":"n/a","unit price":1,"ok":true,"note":null}`)
	ft.Expect(t, replay(opts{NullValues: rows{"n/a"}}, "n/a,1,true,"), `{"quantity":null,…`)
	ft.Expect(t, replay(opts{Columns: rows{"a", "b", "c", "d", "e"}}, "1,1,true,x,y"), `{"a":1,"b":1,"c":true,"d":"x","e":"y"}`)
	ft.Expect(t, replay(opts{Quotes: no}, `1,1,true,"x`), `{…"note":"\"x"}`)
	ft.Expect(t, replay(opts{Delimiter: ";"}, "1"), "fatal: …delimiter…--fresh")
}

func TestFileThatGrowsAfterItsHeader(t *testing.T) {
	f := csv.Records(opts{})
	s, _ := f.NewSplitter("", nil)
	if _, end, err := s.Split([]byte("a;b\n"), format.End); end != 4 || err != nil {
		t.Fatalf("got %d, %v", end, err)
	}
	s, _ = f.NewSplitter("", s.State())
	data := []byte("1;x\n2;")
	start, end, err := s.Split(data, format.Later)
	if r, _ := s.Decode(data[start:end]).Next(); end != 4 || err != nil || r.String() != `{"a":1,"b":"x"}` {
		t.Fatalf("got %v, %d, %v", r, end, err)
	}
}

func TestLiveRowWithoutHeaderComesAtOnce(t *testing.T) {
	for _, o := range []opts{{Header: no}, {Columns: rows{"a", "b"}}} {
		s, _ := csv.Records(o).NewSplitter("", nil)
		if start, end, err := s.Split([]byte("1,2\n"), format.Later); start != 0 || end != 4 || err != nil {
			t.Errorf("%+v: got %d, %d, %v", o, start, end, err)
		}
	}
}

func TestLimits(t *testing.T) {
	expect(t, opts{}, "a,b\n"+strings.Repeat(",", 20_000)+"\n1,2\n", "bad: …limit of 16384", `{"a":1,"b":2}`)
	expect(t, opts{}, strings.Repeat("a,", 20_000)+"\n1,2\n", "fatal: …limit of 16384")
	expect(t, opts{}, strings.Repeat("a", 1<<20)+"\n1\n", "fatal: …first 1 MiB…")
	expect(t, opts{}, "a,b\n1,\""+strings.Repeat("x\n", 1<<20)+"\"\n", `{"a":"1","b":"x\nx…`)
}

func TestDamagedStateIsRefused(t *testing.T) {
	for _, state := range []string{"csv/2 {}", "csv/1 [", `csv/1 {"delimiter":34,"names":["a"]}`, `csv/1 {"delimiter":44,"names":["a"],"kinds":"?"}`} {
		ft.Expect(t, ft.Replay(csv.Records(opts{}), state, "1"), "fatal: …--fresh")
	}
}

func TestCheck(t *testing.T) {
	for want, o := range map[string]opts{
		`delimiter: "::"…`:             {Delimiter: "::"},
		`delimiter: "\""…`:             {Delimiter: `"`},
		"skip_rows: …":                 {SkipRows: -1},
		`columns: "a" is listed twice`: {Columns: rows{"a", "a"}},
		`types: column "a": …"txet"…`:  {Types: types{"a": "txet"}},
		`types: …did you mean "name"?`: {Columns: rows{"name"}, Types: types{"nam": "text"}},
	} {
		err := o.Check()
		if _, encoderErr := csv.Records(o).NewEncoder("", nil); err == nil || encoderErr == nil {
			t.Fatalf("%+v was accepted", o)
		}
		ft.Expect(t, ft.Read(t, csv.Records(o), "", ft.Feed{}), "fatal: "+want)
	}
	for _, o := range []opts{{}, {Delimiter: "tab"}, {Delimiter: `\t`}, {Delimiter: "\x01"}} {
		if err := o.Check(); err != nil {
			t.Error(err)
		}
	}
}

const (
	orderHeader = "id,day,status,name,quantity,price,paid\n"
	orderRow    = "123456,2026-01-02,paid,\"Müller, \"\"K\"\"\",3,19.99,true\n"
)

func TestRecordsDoNotAllocate(t *testing.T) {
	f := csv.Records(opts{Types: types{"day": "date", "price": "decimal(6,2)"}})
	if n := ft.LeastAllocs(ft.Copier(t, f, orderHeader, strings.Repeat(orderRow, 100))); n > 0 {
		t.Fatalf("%v allocations for a chunk", n)
	}
}

func BenchmarkCopy(b *testing.B) {
	run := ft.Copier(b, csv.Records(opts{}), orderHeader, strings.Repeat(orderRow, 1000))
	b.SetBytes(int64(1000 * len(orderRow)))
	for b.Loop() {
		run()
	}
}
