//go:build integration

package ordered

import (
	"fmt"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
)

func TestFiveThousandFilesMerge(t *testing.T) { mergeMany(t, 5000) }

func TestOnApacheKafka(t *testing.T) {
	server, err := servers.StartKafka(servers.KafkaConfig{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(server.Stop)
	testOn(t, server.Addr, server.Stop, func() { must(t, server.Restart()) })
}

func TestObjectsOfEveryFormatMergeKilledOrNot(t *testing.T) {
	server, err := servers.StartS3(t.TempDir())
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Client.MakeBucket(t.Context(), "bucket", minio.MakeBucketOptions{}))
	const objects, each = 150, 400
	for i := range objects {
		name := fmt.Sprint(objects-i, extensions[i%len(extensions)])
		text := encoded(t, name, series(i, objects, each))
		_, err := server.Client.PutObject(t.Context(), "bucket", "in/"+name, strings.NewReader(text), int64(len(text)), minio.PutObjectOptions{DisableContentSha256: true})
		must(t, err)
	}
	dir := rig.Project(t, fmt.Sprintf(`
source:
  s3: {url: 's3://bucket/in', endpoint: 'http://%s', access_key_id: %s, secret_access_key: %s}
  time: ts
limits: {memory: 8MiB}
`, server.Addr, servers.S3AccessKey, servers.S3SecretKey)+toFile)
	sameKilledOrNot(t, dir, objects*each)
}
