from blindtune.reporting.story import Story as ClusterStory
