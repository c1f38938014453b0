# Each sample clip as an RTSP camera. No port of this server is published.
rtspAddress: ":8554"
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
pathDefaults:
  runOnInitRestart: true
paths:
  timber-yard:
    runOnInit: &play >-
      ffmpeg -loglevel error -re -stream_loop -1 -i /footage/$MTX_PATH.mp4
      -c copy -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:$RTSP_PORT/$MTX_PATH
  gate-road:
    runOnInit: *play
