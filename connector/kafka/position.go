package kafka

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/kafka"
)

// position is where a partition resumes. It is stored as JSON.
type position struct {
	Version int    `json:"v"`
	TopicID string `json:"topic_id,omitempty"`
	Offset  int64  `json:"offset"`
	// Epoch is that of the leader that wrote the record before Offset, or -1.
	Epoch int32 `json:"epoch"`
}

const positionVersion = 1

func (p position) bytes() []byte {
	p.Version = positionVersion
	text, _ := json.Marshal(p) // numbers and hex cannot fail
	return text
}

func parsePosition(text []byte) (p position, err error) {
	if json.Unmarshal(text, &p) != nil || p.Version != positionVersion {
		return p, errors.New("its saved position is not one that this version wrote for Kafka; start over with --fresh")
	}
	return p, nil
}

// topicID is "" on a broker that gives none.
func topicID(topic kafka.Topic) string {
	if topic.ID == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(topic.ID[:])
}

// within reports false if p is from another topic of the same name.
func (p position) within(topic kafka.Topic) bool {
	return p.TopicID == "" || topicID(topic) == "" || p.TopicID == topicID(topic)
}

// address names a partition.
type address struct {
	topic  string
	number int32
}

func (a address) id() string { return a.topic + "/" + strconv.Itoa(int(a.number)) }

func (a address) alone() map[string][]int32 { return map[string][]int32{a.topic: {a.number}} }

func parseLaneID(id string) (topic string, number int32, ok bool) {
	topic, digits, _ := strings.Cut(id, "/")
	n, err := strconv.ParseInt(digits, 10, 32)
	return topic, int32(n), err == nil
}
