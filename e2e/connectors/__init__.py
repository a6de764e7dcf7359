"""Each connector against its real server, or a stand-in that follows its API, on loopback."""
