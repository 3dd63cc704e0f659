package format

// Registry says where a schema registry with Confluent's API is. The zero Registry
// is none.
type Registry struct {
	URL      string `yaml:"url" required:"true" doc:"The registry's address, or several with commas between them."`
	User     string `yaml:"user" doc:"The name or API key for basic authentication."`
	Password string `yaml:"password" doc:"Its password or secret."`
	Token    string `yaml:"token" doc:"A bearer token, in place of a user."`
	CAFile   string `yaml:"ca_file" doc:"PEM certificates to trust in place of the system's."`
}
